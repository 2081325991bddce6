from textwrap import dedent

from kbtrack.code.index import CodeIndex
from kbtrack.source.base import RevisionId, Source


class Files(Source):
    revision = RevisionId("test", "local", "0")

    def __init__(self, files):
        self.files = {path: dedent(text).lstrip("\n").encode() for path, text in files.items()}

    def paths(self):
        return self.files.keys()

    def read(self, path):
        return self.files.get(path)


def code(files):
    return CodeIndex(Files(files))
