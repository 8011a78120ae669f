"""Whether the regime helps to forecast the market: three designs, compared fold by fold."""
