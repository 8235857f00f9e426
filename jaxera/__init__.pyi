from . import nli as nli
from .errors import InputError as InputError
