"""Hamilton's equations and their boundary conditions, in scaled variables z = (y, P)."""

import numpy as np

from odecore.checks import Array
from odecore.control.extremal import NoConvergence, Task
from odecore.control.formulation import Formulation
from odecore.numeric.evaluation import Batched, Kernel, function
from odecore.numeric.graph import ca
from odecore.numeric.linear import solve_definite, split, volume

_INPUT_ITERATIONS = 60
_INPUT_TOLERANCE = 1e-12


class _Functions:
    def __init__(self, form: Formulation, rows: tuple[int, ...]) -> None:
        z, scale, P = (
            ca.SX.sym("z", 2 * form.size),
            ca.SX.sym("scale", 2 * form.size),
            ca.SX.sym("P", form.size),
        )
        H = ca.dot(P, form.rate) - form.cost
        curvature = -ca.hessian(H, form.u)[0]
        self.explicit = not ca.depends_on(curvature, form.u)
        point = [form.s, form.y, P, form.u, form.data]
        # One Newton step maximises a quadratic H. For other costs, the step from a converged u has the
        # exact derivative of the maximiser.
        improve = function(
            point, [form.u + solve_definite(curvature, ca.gradient(H, form.u)), volume(curvature)]
        )
        field = function(point, [ca.vertcat(form.rate, -ca.gradient(H, form.y)), form.cost])
        where = (form.s, *split(scale * z, form.size))
        u, convexity = improve(*where, ca.SX.zeros(form.count) if self.explicit else form.u, form.data)
        rate, cost = field(*where, u, form.data)
        given = [form.s, z, form.u, form.data, scale]
        self.values = Batched(function(given, [u, rate / scale, cost, convexity]))
        self.rates = Batched(function(given, [rate / scale]))
        self.slopes = Batched(
            ca.Function("slopes", given, [ca.densify(ca.jacobian(self.rates.function(*given), z))])
        )

        nu, end_scale = ca.SX.sym("nu", len(rows)), ca.SX.sym("end_scale", len(rows))
        terminal, ends = function([form.y, form.data], [form.terminal, form.ends])(where[1], form.data)
        ends = ca.vertcat(ca.SX(0, 1), *(ends[row] for row in rows)) / end_scale
        pull = ca.gradient(terminal / (scale[0] * scale[form.size]) + ca.dot(nu, ends), z)[: form.size]
        residual = ca.vertcat(z[form.size :] + pull, ends)
        outputs = [residual, ca.jacobian(residual, ca.vertcat(z, nu)), terminal]
        self.closing = Kernel(function([z, nu, end_scale, form.data, scale], outputs))


def _opening(task: Task) -> tuple[Array, Array]:
    """matrix z(0) = values: what is given, each copy beside its original, and P = 0 along the freedoms."""
    (low, high), size, copies = task.start_limits, task.form.size, task.form.copies
    unit, given = np.eye(2 * size), [i for i in np.flatnonzero(low == high) if i not in copies.values()]
    rows = [
        *unit[given],
        *(unit[place] - unit[index] for index, place in copies.items()),
        *task.freedoms.T @ unit[size:],
    ]
    return np.array(rows), np.append((low / task.scales.states)[given], np.zeros(size - len(given)))


class HamiltonianField:
    """The field of one task. `inputs` arguments are guesses, used only when the cost is not quadratic."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.scale = np.concatenate([task.scales.states, task.scales.costates])
        self.end_scale = task.scales.ends[list(task.rows)]
        self._functions = task.form.built(
            ("hamiltonian", task.rows), lambda: _Functions(task.form, task.rows)
        )
        self.explicit, self._opening = self._functions.explicit, _opening(task)

    def values(self, s: Array, z: Array, inputs: Array) -> list[Array]:
        """The maximising inputs, z', the running cost, and a number that is positive where −H_uu is."""
        return self._functions.values(s, z, self.maximiser(s, z, inputs), self.task.data, self.scale)

    def rates(self, s: Array, z: Array, maximiser: Array) -> Array:
        return self._functions.rates(s, z, maximiser, self.task.data, self.scale)[0]

    def slopes(self, s: Array, z: Array, maximiser: Array) -> Array:
        return self._functions.slopes(s, z, maximiser, self.task.data, self.scale)[0]

    def boundary(self, first: Array, last: Array, multipliers: Array) -> list[Array]:
        """The residual, its slopes in the first node and (last node, multipliers), and the terminal cost."""
        closing = self._functions.closing(last, multipliers, self.end_scale, self.task.data, self.scale)
        (residual, slopes, terminal), (matrix, values) = (value[0] for value in closing), self._opening
        return [
            np.append(matrix @ first - values, residual),
            np.vstack([matrix, np.zeros((len(slopes), len(first)))]),
            np.vstack([np.zeros((len(matrix), slopes.shape[1])), slopes]),
            terminal,
        ]

    def maximiser(self, s: Array, z: Array, inputs: Array) -> Array:
        if self.explicit:
            return inputs
        size = self.task.scales.inputs
        for _ in range(_INPUT_ITERATIONS):
            change = self._functions.values(s, z, inputs, self.task.data, self.scale)[0][:, :, 0] - inputs
            length = np.abs(change / size).max(axis=1, keepdims=True)
            inputs = inputs + change / np.maximum(1, 2 * length)
            if length.max() <= _INPUT_TOLERANCE:
                return inputs
        raise NoConvergence("the Hamiltonian could not be maximised over the inputs")
