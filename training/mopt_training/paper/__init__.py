"""MoPT as the paper has it, with its data sets and its ablations."""
