"""Visual grounding: MoPT with its prompts, and the detector that proposes boxes for words."""
