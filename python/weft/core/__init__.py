"""The interface of mlx.core, on Weft. docs/python.md lists where the two differ."""

# ruff: noqa: F403, F405
import math as _stdlib_math

from weft._dtypes import *
from weft._native import array as array
from weft.core import config as config
from weft.core import cuda as cuda
from weft.core import distributed as distributed
from weft.core import fast as fast
from weft.core import fft as fft
from weft.core import linalg as linalg
from weft.core import metal as metal
from weft.core import random as random
from weft.core._array import *
from weft.core._compile import *
from weft.core._create import *
from weft.core._custom import *
from weft.core._devices import *
from weft.core._exchange import *
from weft.core._export import *
from weft.core._files import *
from weft.core._inspection import NamespaceInfo as _NamespaceInfo
from weft.core._math import *
from weft.core._memory import *
from weft.core._printing import *
from weft.core._products import *
from weft.core._quantize import *
from weft.core._reduce import *
from weft.core._shape import *
from weft.core._transforms import *
from weft.core._types import *

# Programs compare this with the release of MLX that they need. Weft's own is weft.__version__.
__version__ = "0.32.5"
__array_api_version__ = "2025.12"
__array_namespace_info__ = _NamespaceInfo

e, inf, nan, pi = _stdlib_math.e, _stdlib_math.inf, _stdlib_math.nan, _stdlib_math.pi
euler_gamma = 0.5772156649015329
newaxis = None

# Other names, most of them the array API's.
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atan2 = arctan2
atanh = arctanh
bitwise_left_shift = left_shift
bitwise_right_shift = right_shift
concat = concatenate
conj = conjugate
cumulative_prod = cumprod
cumulative_sum = cumsum
empty = zeros
empty_like = zeros_like
matrix_norm = linalg.norm
permute_dims = transpose
pow = power
new_thread_unsafe_stream = new_stream
