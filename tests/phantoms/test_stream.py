import numpy as np

from angiolift.phantoms.stream import SCENES_IN_TURN, PhantomStream


def test_a_sample_depends_on_seed_and_index_alone():
    first = PhantomStream(1).sample(3)
    other = PhantomStream(2).sample(3)
    PhantomStream(1).sample(3 + SCENES_IN_TURN)  # The same scene, which scanning must leave as it was.
    np.testing.assert_array_equal(PhantomStream(1).sample(3)[0], first[0])
    assert not np.array_equal(other[0], first[0])


def test_labels_follow_the_bright_vessels_through_flips_and_turns():
    contrasts = []
    for image, label, _ in map(PhantomStream(1).sample, range(SCENES_IN_TURN)):
        assert image.shape == label.shape
        assert (image.dtype, label.dtype) == (np.float32, bool)
        assert np.isfinite(image).all()
        if label.sum() > 100:
            contrasts.append(image[label].mean() / image[~label & (image > 0)].mean())
    assert len(contrasts) > SCENES_IN_TURN / 2
    assert min(contrasts) > 1.1 and np.median(contrasts) > 1.5


def test_the_samples_of_a_batch_differ_and_have_one_shape():
    stream = PhantomStream(1, batch_size=2)
    pairs = [(stream.sample(index).image, stream.sample(index + 1).image) for index in range(0, 10, 2)]
    assert all(first.shape == second.shape and (first != second).any() for first, second in pairs)
    assert len({first.shape for first, _ in pairs}) > 1
