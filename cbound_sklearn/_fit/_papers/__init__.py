"""The papers' own way to fit and to certify. The default fit never comes here.

The default holds the bound rows out of the fit. Under ``certification="self"`` the weights may be
fitted on those rows too, and a PAC-Bayes bound pays for that.
"""
