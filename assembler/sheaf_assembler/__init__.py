"""The assembler: packs evidence into budgets. It keeps nothing."""
