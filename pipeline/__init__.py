"""Commands that involve several stages: the table of stages, a command's settings, and the order of execution."""
