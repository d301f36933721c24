"""Training one config with several attentions and seeds, and saying which differences are real."""
