from .han import HAN as HAN
from .lspi import LSPI as LSPI
from .prediction import predict as predict
from .runs import train as train
from .settings import TrainSettings as TrainSettings
from .studies.runner import run_paper as run_paper
from .studies.runner import run_study as run_study
