"""Signs that an assumption of a certificate fails, and what each costs."""
