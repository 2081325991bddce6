"""Results as text, Markdown or JSON. Nothing here decides anything."""
