"""Results as files, text and figures."""
