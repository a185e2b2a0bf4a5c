"""`make bench-agent`: the agent as a process of its own, over real DDS."""
