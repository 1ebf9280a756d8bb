"""One epoch: `model.fit` on one device, and the same as a `strategy.run` loop on several.

`model.fit` fails under `MultiWorkerMirroredStrategy` (Keras issue 20585). Under `MirroredStrategy`
it runs, but gives the replicas equal say however a batch was split among them.
"""

import itertools
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

type Data = tf.data.Dataset | Callable[[int, tf.distribute.InputContext], tf.data.Dataset]
type Step = Callable[[Any, tf.Tensor], None]
Figures = dict[str, float]


class OneDevice:
    """Runs epochs with `model.fit` and `model.evaluate`."""

    def __init__(self, model: keras.Model, callbacks: list[keras.callbacks.Callback]) -> None:
        self._model, self._callbacks = model, callbacks

    def train(self, data: Data, epoch: int, steps: int | None) -> Figures:
        history = self._model.fit(
            self._dataset(data, epoch),
            initial_epoch=epoch,
            epochs=epoch + 1,
            steps_per_epoch=steps,
            shuffle=False,
            verbose=0,
            callbacks=self._callbacks,
        )
        return {name: values[-1] for name, values in history.history.items()}

    def evaluate(self, data: Data) -> Figures:
        return self._model.evaluate(self._dataset(data, 0), verbose=0, return_dict=True)

    def _dataset(self, data: Data, epoch: int) -> tf.data.Dataset:
        return data(epoch, tf.distribute.InputContext()) if callable(data) else data


class Replicas:
    """Runs epochs on all the replicas of the strategy in whose scope the model was built."""

    def __init__(self, model: keras.Model, callbacks: list[keras.callbacks.Callback]) -> None:
        self._model, self._callbacks = model, callbacks
        self._strategy = model.distribute_strategy
        own_step = type(model).train_step is not keras.Model.train_step
        self._step = self._custom_train_step if own_step else self._train_step
        self._traced: dict[Step, Callable[[Any, Any], None]] = {}
        self._metrics_built = False
        self._last_nonempty_part: Any = None

    def train(self, data: Data, epoch: int, steps: int | None) -> Figures:
        self._model.reset_metrics()
        batches = self._distributed(data, epoch)
        for step, batch in enumerate(itertools.islice(batches, steps)):
            filled_batch, row_count = self._fill_empty_parts(batch)
            if not self._metrics_built:
                self._build_metrics(filled_batch)
            self._run_step(self._step, batches, filled_batch, row_count)
            for callback in self._callbacks:
                callback.on_train_batch_end(step)
        return self._model.get_metrics_result()

    def evaluate(self, data: Data) -> Figures:
        self._model.reset_metrics()
        batches = self._distributed(data, 0)
        for batch in batches:
            self._run_step(self._test_step, batches, *self._fill_empty_parts(batch))
        return self._model.get_metrics_result()

    def _distributed(self, data: Data, epoch: int) -> tf.distribute.DistributedDataset:
        if callable(data):
            return self._strategy.distribute_datasets_from_function(lambda at: data(epoch, at))
        options = tf.data.Options()
        # Sharding by file fails with fewer files than workers, and changes the batches.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        return self._strategy.experimental_distribute_dataset(data.with_options(options))

    def _build_metrics(self, batch: Any) -> None:
        """Keras makes their variables on first use, which fails in a compiled `strategy.run`."""
        first = self._strategy.experimental_local_results(batch)[0]
        x, y, weights = keras.utils.unpack_x_y_sample_weight(first)
        with self._strategy.scope():
            scores = self._model(x, training=False)
            self._model.compute_loss(x, y, scores, weights)
            self._model.compute_metrics(x, y, scores, weights)
        self._model.reset_metrics()
        self._metrics_built = True

    def _fill_empty_parts(self, batch: Any) -> tuple[Any, Any]:
        """Returns the batch with a filler row for each empty replica, and the true row counts.

        A last batch may leave a replica with no rows. Layers abort or give NaN on those, but the
        replica must still run the step, because the others wait for it in each all-reduce.
        """
        parts = self._strategy.experimental_local_results(batch)
        row_counts = [tf.nest.flatten(part)[0].shape[0] for part in parts]
        self._last_nonempty_part = next(
            itertools.compress(parts, row_counts), self._last_nonempty_part
        )
        if not all(row_counts):
            source = parts[0] if self._last_nonempty_part is None else self._last_nonempty_part
            filler = tf.nest.map_structure(_get_first_row, source)
            pairs = zip(parts, row_counts, strict=True)
            batch = self._distribute_values([part if count else filler for part, count in pairs])
        return batch, self._distribute_values(
            [tf.constant(count, "float32") for count in row_counts]
        )

    def _distribute_values(self, local_values: list[Any]) -> Any:
        return self._strategy.experimental_distribute_values_from_function(
            lambda replica: local_values[replica.replica_id_in_sync_group % len(local_values)]
        )

    def _run_step(
        self, step: Step, batches: tf.distribute.DistributedDataset, batch: Any, row_count: Any
    ) -> None:
        """Traces a step once, for every shape that the batches may have."""

        def run_on_replicas(batch: Any, row_count: Any) -> None:
            self._strategy.run(step, args=(batch, row_count))

        if step not in self._traced:
            signature = [batches.element_spec, tf.type_spec_from_value(row_count)]
            self._traced[step] = tf.function(run_on_replicas, signature, autograph=False)
        self._traced[step](batch, row_count)

    def _train_step(self, batch: Any, row_count: tf.Tensor) -> None:
        model, replicas = self._model, self._strategy.num_replicas_in_sync
        x, y, weights = keras.utils.unpack_x_y_sample_weight(batch)
        row_count = tf.identity(row_count)  # An all-reduce needs a tensor that has a device.
        fraction = row_count / tf.distribute.get_replica_context().all_reduce("SUM", row_count)
        with tf.GradientTape() as tape:
            scores = model(x, training=True)
            # Keras has divided the loss by the number of replicas.
            loss = model.compute_loss(x, y, scores, weights) * replicas
            scaled = model.optimizer.scale_loss(loss * fraction)
        variables = model.trainable_weights
        model.optimizer.apply(tape.gradient(scaled, variables), variables)
        loss_metric = next(metric for metric in model.metrics if metric.name == "loss")
        loss_metric.update_state(loss, row_count)
        _run_if_nonempty(row_count, lambda: model.compute_metrics(x, y, scores, weights))

    def _custom_train_step(self, batch: Any, row_count: tf.Tensor) -> None:
        self._model.train_step(batch)

    def _test_step(self, batch: Any, row_count: tf.Tensor) -> None:
        _run_if_nonempty(row_count, lambda: self._model.test_step(batch))


def _run_if_nonempty(row_count: tf.Tensor, function: Callable[[], object]) -> None:
    def discard_result() -> None:
        function()

    tf.cond(row_count > 0, discard_result, lambda: None)


def _get_first_row(tensor: tf.Tensor) -> tf.Tensor:
    """Returns zeros if there is no row, as for a worker that has never had one."""
    if tensor.shape[0]:
        return tensor[:1]
    return tf.zeros([max(size, 1) for size in tensor.shape], tensor.dtype)
