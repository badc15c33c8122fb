"""What spectral kurtosis says of noise, carriers and pulses."""

import numpy as np
import pytest
from harness import product, send, stream
from reference import tone

FRAMES, RESULTS = 64, 20


def test_noise_gives_one_a_carrier_less_and_pulses_more(serve, device):
    samples = 1024 * FRAMES * RESULTS
    noise = np.random.default_rng(1).normal(0, 0.01, 2 * samples).view(complex)
    pulses = tone(samples).conj() * (np.arange(samples) // 1024 % 8 == 0)
    channels = np.stack([noise + tone(samples) + pulses, 0 * noise], 1)
    stages = ["fft", "power", {"kurtosis": FRAMES}]
    daemon = serve(stream(product(stages), channels=2), devices=device)
    reader = daemon.reader()
    send(daemon.input(), channels.astype("<c8").tobytes())
    estimates, silence = reader.segment().results.transpose(1, 0, 2)

    assert not silence.any()
    assert estimates[:, 100].max() < 1e-5
    assert estimates[:, -100] == pytest.approx(7 * (FRAMES + 1) / (FRAMES - 1), rel=1e-3)
    quiet = np.delete(estimates, [100, -100], 1)
    assert quiet.mean() == pytest.approx(1, abs=0.005)
    variance = 4 * FRAMES**2 / ((FRAMES - 1) * (FRAMES + 2) * (FRAMES + 3))
    assert quiet.var() == pytest.approx(variance, rel=0.06)
