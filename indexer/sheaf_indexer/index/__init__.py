"""The derived full-text index, which follows the store's change log."""
