"""One reader for each layout of data. All of them return `Pair`s."""
