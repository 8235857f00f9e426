from . import nli as nli
from .errors import InputError as InputError
from .derivatives import check_gradient as check_gradient
