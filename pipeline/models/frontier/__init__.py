"""The frontier model, which weighs signals by what their portfolios earn, risk and trade."""
