"""The forms in which a traced graph is shipped: 8 bits for a CPU, 16 or 32 for a GPU."""
