"""A Gaussian mixture trained by expectation-maximization."""

from ._base import BaseMixture
from ._stages import Stage


class EMMixture(BaseMixture):
    """Gaussian mixture trained by EM: a faster stand-in for `GaussianMixture`.

    Parameters
    ----------
    n_components : int or "auto", default=1
        Number of Gaussians. "auto" searches for the number with the best BIC.
    refine : bool, default=False
        Whether to split and merge components after convergence, for as long as that
        raises the likelihood. "auto" always does.
    covariance_type : {"diag", "spherical", "full", "tied"}, default="diag"
        As in scikit-learn, where the default is "full".
    tol : float, default=1e-3
        A stage ends when the objective per row changes by less than this.
    reg_covar : float, default=None
        Added to every variance. None adds a millionth of each feature's own scale.
    variance_floor : float, default=0.0
        No variance falls below this fraction of the feature's variance in the data.
    max_iter : int, default=100
        Most iterations of a stage. 0 returns the start.
    n_init : int, default=1
        Number of starts; the one with the best objective is kept.
    init_params : str, default="kmeans"
        How the means start: "kmeans", "k-means++", "random" or "random_from_data".
    weights_init : array-like of shape (n_components,), default=None
        Starting weights.
    means_init : array-like of shape (n_components, n_features), default=None
        Starting means.
    precisions_init : array-like, default=None
        Starting inverse covariances, in the shape of `covariances_`.
    random_state : int or RandomState, default=None
        Seeds the start and `sample`.
    warm_start : bool, default=False
        Whether `fit` goes on from the last fit, at its last stage.
    verbose : int, default=0
        Whether to print the objective as it rises.
    verbose_interval : int, default=10
        Iterations between printed lines.
    n_jobs : int, default=None
        Threads that share the rows; -1 is one a core. Results do not depend on it.

    Attributes
    ----------
    n_components_ : int
        Number of Gaussians, as given or chosen.
    weights_ : ndarray of shape (n_components,)
        Mixing weights.
    means_ : ndarray of shape (n_components, n_features)
        Means.
    covariances_ : ndarray
        Of shape (n_components, n_features) if "diag", (n_components,) if
        "spherical", (n_features, n_features) if "tied", and one such matrix a
        component if "full".
    precisions_, precisions_cholesky_ : ndarray
        Inverse covariances and their upper Cholesky factors, in the same shape.
    converged_ : bool
        Whether the last stage met `tol` before `max_iter`.
    n_iter_ : int
        Iterations of all stages together.
    lower_bounds_ : list of float
        The objective per row before each M-step. For EM, the mean log-likelihood.
    lower_bound_ : float
        The last of them.
    stage_values_, stage_n_iter_, stage_converged_ : ndarray of shape (n_stages,)
        Each stage's beta or sigma, iterations and outcome. EM has one stage.
    counts_ : ndarray of shape (n_components,)
        Weight of the rows behind each component. Near 0, the component is frozen.
    reg_covar_, variance_floor_ : ndarray of shape (n_features,)
        The two safeguards in the units of the data; the floor is None if unused.
    n_floored_ : int
        Variances that the last update raised to the floor.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Column names, if `X` had them.

    Examples
    --------
    >>> from sklearn_pbsom import EMMixture
    >>> X = [[0.0], [0.2], [0.4], [9.0], [9.2], [9.4]]
    >>> mixture = EMMixture(2, random_state=0).fit(X)
    >>> sorted(mixture.means_.round(1).ravel().tolist())
    [0.2, 9.2]
    """

    def _stages(self) -> list[Stage]:
        return [Stage()]
