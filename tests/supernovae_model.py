"""The distance modulus of a flat universe as a Python model, by Gauss-Legendre quadrature."""

import numpy as np

import pypesto_identifiability as pid

HUBBLE_DISTANCE = 299792.458 / 70
GUESS = {"omega_m": 0.3, "w": -1.0}


class Supernovae:
    def __init__(self, path):
        self.z, self.mu, self.sigma = np.loadtxt(path, usecols=(1, 2, 3), unpack=True)
        nodes, weights = np.polynomial.legendre.leggauss(12)
        self.log_stretch = np.log1p(np.outer(self.z, (nodes + 1) / 2))
        self.matter = np.exp(3 * self.log_stretch)
        self.weights = np.outer(self.z, weights / 2)

    def model(self, p):
        energy = np.exp(3 * (1 + p[1]) * self.log_stretch)
        integral = (self.weights / np.sqrt(p[0] * self.matter + (1 - p[0]) * energy)).sum(axis=1)
        return 25 + 5 * np.log10((1 + self.z) * HUBBLE_DISTANCE * integral)

    def jacobian(self, p):
        energy = np.exp(3 * (1 + p[1]) * self.log_stretch)
        density = p[0] * self.matter + (1 - p[0]) * energy
        terms = self.weights / np.sqrt(density)
        slopes = (self.matter - energy, 3 * (1 - p[0]) * self.log_stretch * energy)
        columns = [(-terms / (2 * density) * slope).sum(axis=1) for slope in slopes]
        return 5 / np.log(10) * np.column_stack(columns) / terms.sum(axis=1)[:, None]

    def objective(self, p):
        return np.sum(((self.model(p) - self.mu) / self.sigma) ** 2) / 2

    def gradient(self, p):
        return (self.model(p) - self.mu) / self.sigma**2 @ self.jacobian(p)

    def problem(self):
        bounds = {"omega_m": (0, 1), "w": (-3, 0)}
        return pid.model_problem(self.model, self.mu, bounds, self.sigma, self.jacobian)
