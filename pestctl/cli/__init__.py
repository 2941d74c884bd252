"""Options, printing and exit codes. Workflows are imported inside commands, which keeps --help quick."""
