"""Checks of new rows against a certificate, once or for ever."""
