"""How often a certificate is false, or an alarm raised for nothing."""
