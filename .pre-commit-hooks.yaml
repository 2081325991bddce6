- id: kbtrack-check
  name: kbtrack check
  description: Checks the notes against the pinned revision of vLLM.
  entry: kbtrack check
  language: python
  # An edit to one note can break a link in another, so all of them are checked.
  pass_filenames: false
  files: '(?i)\.(md|mdx|markdown|txt|json|ya?ml|toml|tsv)$|(^|/)PIN$'
