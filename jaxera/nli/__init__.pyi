from .checkpoints import load as load
from .evaluation import evaluate as evaluate
from .evaluation import predict as predict
from .model import Model as Model
from .model import pretrained as pretrained
from .potential import energy as energy
from .settings import Settings as Settings
from .training import train as train
