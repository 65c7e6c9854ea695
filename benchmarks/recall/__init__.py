"""How much of the gold evidence reaches the model inside a budget."""
