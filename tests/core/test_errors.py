"""One message serves the nodes, Python and the command line."""

from astad_core.errors import as_flags

USAGE = "usage: astad check [-h] [--label-format FORMAT] [--seed SEED] dataset"


def test_only_inputs_that_the_command_has_become_flags():
    message = "Set `label_format`, not `label` or `dataset`. See `astad check`, and label_format.csv."
    assert as_flags(message, USAGE) == message.replace("`label_format`", "--label-format")
