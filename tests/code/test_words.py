from kbtrack.code.files import CodeFile
from kbtrack.code.index import defined_words
from kbtrack.code.words import WordIndex
from kbtrack.source.searches import SearchMemo
from tests.code.sources import Files


def index(files, cache=None):
    """What it has for each word, and the contents that it had to take apart."""
    source, seen = Files(files), []
    source.memo = cache and SearchMemo(cache)

    def words_of(data):
        seen.append(data)
        return defined_words(data)

    words = WordIndex(source, words_of)
    return {word: words[word] for word in words}, len(seen)


def test_an_index_from_other_revisions_tables_equals_a_fresh_one(tmp_path):
    first = {f"vllm/m{n}.py": f"def f{n}(): ...\nshared = 1\n" for n in range(150)}
    second = first | {f"vllm/m{n}.py": f"def g{n}(): ...\nshared = 2\n" for n in range(50)}
    third = second | {"vllm/m7.py": first["vllm/m7.py"], "vllm/new.py": "class New: ...\n"}
    del third["vllm/m149.py"]
    read = []
    for files in (first, second, third, first):
        words, count = index(files, tmp_path)
        assert words == index(files)[0]
        read.append(count)
    assert read == [150, 50, 1, 0]
    assert "f3" not in index(second, tmp_path)[0]


def test_a_file_keeps_its_text_among_very_many():
    texts = [f"# → {n}\n" * n for n in range(300)]
    files = [CodeFile("a.py", text.encode()) for text in texts]
    assert [file.text for file in files * 2] == texts * 2
