from . import datasets as datasets
from . import features as features
from . import report as report
from . import svit as svit
from .backend.cpu import set_num_threads as set_num_threads
from .diagnosis.diagnoser import Diagnoser as Diagnoser
from .diagnosis.diagnoser import load as load
from .diagnosis.result import Diagnosis as Diagnosis
from .ensemble.estimator import SCNEnsembleClassifier as SCNEnsembleClassifier
from .evaluation.runner import evaluate as evaluate
from .evaluation.splitters import ByColumn as ByColumn
from .evaluation.splitters import ByCondition as ByCondition
from .evaluation.splitters import ByRecording as ByRecording
from .evaluation.splitters import ByTime as ByTime
from .evaluation.windowing import windows as windows
from .io import Recording as Recording
from .io import read as read
from .io import read_dataset as read_dataset
from .machine.bearing import Bearing as Bearing
from .monitoring.monitor import Monitor as Monitor
from .scn.estimators import SCN2DClassifier as SCN2DClassifier
from .scn.estimators import SCNClassifier as SCNClassifier
from .scn.estimators import SCNRegressor as SCNRegressor
from .screening.pipeline import screen as screen
from .svit import SViTClassifier as SViTClassifier

__version__: str
