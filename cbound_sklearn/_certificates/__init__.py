"""Claims, their evidence, and how a certificate divides δ among them."""
