"""The error that users are meant to read."""

import re


class AstadError(ValueError):
    """Something the user can put right. The message names the input and the remedy.

    Outside `cli/`, write an input as nodes and Python spell it, in backticks: "Set `label_format`". The command line
    respells it with `as_flags`, even when the message comes back from a ComfyUI server.
    """


def as_flags(message: str, usage: str) -> str:
    """`message` with each input spelled as its flag, where the command with this `usage` text has one."""
    flags = set(re.findall(r"--[\w-]+", usage))

    def respelled(name: re.Match[str]) -> str:
        flag = f"--{name[1].replace('_', '-')}"
        return flag if flag in flags else name[0]

    return re.sub(r"`(\w+)`", respelled, message)
