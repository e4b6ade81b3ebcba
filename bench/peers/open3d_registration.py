"""Open3D's global registration, as in its tutorial: FPFH features, RANSAC, and then ICP."""

from collections.abc import Sequence

import numpy as np
import open3d as o3d

from render.mesh import Mesh, sample_surface

registration = o3d.pipelines.registration

VOXEL = 0.005  # metres
SAMPLES = 20_000  # on each model, before thinning
ITERATIONS = 100_000


class Open3DMatcher:
    """Registers a scan to each mesh (in metres), and takes the one with the most inliers."""

    def __init__(self, meshes: Sequence[Mesh]) -> None:
        o3d.utility.set_verbosity_level(o3d.utility.VerbosityLevel.Error)
        o3d.utility.random.seed(0)
        self.models = []
        for mesh in meshes:
            cloud = _thinned(sample_surface(mesh, SAMPLES, np.random.default_rng(0))[0])
            cloud.orient_normals_towards_camera_location(cloud.get_center())
            cloud.normals = o3d.utility.Vector3dVector(-np.asarray(cloud.normals))
            self.models.append((cloud, _features(cloud)))

    def match(self, points: np.ndarray) -> tuple[int, np.ndarray]:
        """The best mesh for points (N, 3) in camera coordinates, and its pose (4, 4) there."""
        scan = _thinned(points)
        scan.orient_normals_towards_camera_location()
        features = _features(scan)
        results = [_register(scan, features, *model) for model in self.models]
        best = max(range(len(results)), key=lambda i: (results[i].fitness, -results[i].inlier_rmse))
        return best, np.linalg.inv(results[best].transformation)


def _thinned(points):
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points.astype(np.float64)))
    cloud = cloud.voxel_down_sample(VOXEL)
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamHybrid(2 * VOXEL, 30))
    return cloud


def _features(cloud):
    near = o3d.geometry.KDTreeSearchParamHybrid(5 * VOXEL, 100)
    return registration.compute_fpfh_feature(cloud, near)


def _register(scan, features, model, model_features):
    coarse = registration.registration_ransac_based_on_feature_matching(
        scan,
        model,
        features,
        model_features,
        mutual_filter=True,
        max_correspondence_distance=1.5 * VOXEL,
        checkers=[
            registration.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            registration.CorrespondenceCheckerBasedOnDistance(1.5 * VOXEL),
        ],
        criteria=registration.RANSACConvergenceCriteria(ITERATIONS, 0.999),
    )
    to_plane = registration.TransformationEstimationPointToPlane()
    return registration.registration_icp(scan, model, VOXEL, coarse.transformation, to_plane)
