"""Plot colors: the colorblind-safe Okabe-Ito palette, with Tol's wine in place of black."""

PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BC22", "#AA3377")
