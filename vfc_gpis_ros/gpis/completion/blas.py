"""numpy and scipy each bring a pool of spinning threads, which slow small solves threefold."""

import scipy.linalg  # noqa: F401 - the controller finds only the libraries that are loaded
from threadpoolctl import ThreadpoolController

on_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")
