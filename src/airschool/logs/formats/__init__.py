"""One module for each format of log. Each gives what it holds as `RawLog`s."""
