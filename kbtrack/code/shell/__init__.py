"""The commands in a shell script, read with tree-sitter. Nothing is run."""

from kbtrack.code.shell.script import Script, ShellCommand, commands_in

__all__ = ["Script", "ShellCommand", "commands_in"]
