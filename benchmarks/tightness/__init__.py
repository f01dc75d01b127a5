"""How much the certificates prove, beside other methods."""
