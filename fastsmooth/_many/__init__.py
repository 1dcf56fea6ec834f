"""What smoothers share for many series: reading them, their results, and Dask arrays of them."""
