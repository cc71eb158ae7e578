"""The usual kinds of network, exported from PyTorch as users do it, against PyTorch itself."""

import io
import warnings

import pytest
from support import references

pytest.importorskip("torch")
import torch
from torch import nn
from torch.nn import functional as F

pytestmark = pytest.mark.host


def block(inputs, outputs, kernel=1, stride=1, groups=1, activation=nn.ReLU):
    norm = nn.BatchNorm2d(outputs)
    norm.running_mean.normal_(std=0.1)
    norm.running_var.uniform_(0.1, 0.5)
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups), norm, activation())


class Net(nn.Module):
    """Some layers, and a function of them and the input."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, x):
        return self.function(self, x)


def classifier(*body, channels):
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(channels, 10))


def resnet():
    residual = Net(
        lambda m, x: (m.b(m.a(x)) + m.skip(x)).relu(),
        a=block(8, 16, 3, 2),
        b=block(16, 16, 3, groups=4, activation=nn.Identity),
        skip=block(8, 16, 1, 2, activation=nn.Identity),
    )
    return classifier(block(3, 8, 7, 2), nn.MaxPool2d(3, 2, 1), residual, channels=16)


def mobilenet():
    excite = Net(
        lambda m, x: x * F.hardsigmoid(m.b(m.a(x.mean((2, 3), keepdim=True)).relu())),
        a=nn.Conv2d(24, 6, 1),
        b=nn.Conv2d(6, 24, 1),
    )
    body = nn.Sequential(
        block(8, 24, activation=nn.ReLU6),
        block(24, 24, 5, groups=24, activation=nn.SiLU),
        excite,
        block(24, 8, activation=nn.Identity),
    )
    return classifier(
        block(3, 8, 3, 2, activation=nn.Hardswish), Net(lambda m, x: x + m.body(x), body=body), channels=8
    )


def shufflenet_and_densenet():
    def shuffle(m, x):
        kept, changed = x.chunk(2, dim=1)
        x = torch.cat([kept, m.body(changed)], 1)
        n, c, h, w = x.shape
        return x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, c, h, w)

    dense = Net(
        lambda m, x: torch.cat([x, m.conv(m.norm(x).relu())], 1),
        norm=nn.BatchNorm2d(12),
        conv=nn.Conv2d(12, 5, 3, padding=1),
    )
    pools = nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(3, 2, 1)
    return classifier(
        block(3, 12, 3), pools[0], Net(shuffle, body=block(6, 6, 3, groups=6)), dense, pools[1], channels=17
    )


def convnext():
    body = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 20), nn.GELU(), nn.Linear(20, 8))
    layer = Net(
        lambda m, x: x + m.body(m.conv(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2),
        conv=nn.Conv2d(8, 8, 7, padding=3, groups=8),
        body=body,
    )
    return classifier(nn.Conv2d(3, 8, 4, 4), layer, channels=8)


def vision_transformer():
    def forward(m, x):
        tokens = m.patches(x).flatten(2).transpose(1, 2)
        tokens = m.encoder(torch.cat([m.token.expand(x.shape[0], -1, -1), tokens], 1))
        q, k, v = m.qkv(tokens).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4).unbind(0)
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)[:, 0].softmax(-1)

    encoder = nn.TransformerEncoderLayer(16, 4, 24, activation="gelu", batch_first=True, norm_first=True)
    return Net(
        forward,
        patches=nn.Conv2d(3, 16, 8, 8),
        token=nn.Parameter(torch.randn(1, 1, 16)),
        encoder=encoder,
        qkv=nn.Linear(16, 48),
    )


def shifted_windows():
    def forward(m, x):
        x = torch.roll(m.patches(x).permute(0, 2, 3, 1), (-1, -1), (1, 2))
        n, h, w, c = x.shape
        x = x.view(n, h // 2, 2, w // 2, 2, c).permute(0, 1, 3, 2, 4, 5).reshape(-1, 4, c)
        scores = torch.einsum("bic,bjc->bij", F.normalize(x, dim=-1), x).masked_fill(
            torch.ones(4, 4).triu(1) > 0, float("-inf")
        )
        return scores.softmax(-1) @ x

    return Net(forward, patches=nn.Conv2d(3, 6, 4, 4))


def yolo():
    def forward(m, x):
        x = m.stem(torch.cat([x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]], 1))
        parts = list(m.split(x).split((8, 8), 1))
        fine = m.join(torch.cat([*parts, parts[1] + m.bottleneck(parts[1])], 1))
        pyramid = [m.down(fine)]
        pyramid += [F.max_pool2d(pyramid[-1], 5, 1, 2) for _ in range(3)]
        coarse = m.pooled(torch.cat(pyramid, 1))
        fine = m.neck(torch.cat([F.interpolate(coarse, scale_factor=2.0), fine], 1))
        anchors = []
        for level in (fine, coarse):
            rows, columns = (torch.arange(size, dtype=torch.float32) + 0.5 for size in level.shape[2:])
            anchors.append(torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1).view(-1, 2))
        centres = torch.cat(anchors).transpose(0, 1)[None]
        sides, classes = torch.cat([m.head(level).flatten(2) for level in (fine, coarse)], 2).split((16, 3), 1)
        n, _, count = sides.shape
        near, far = m.expectation(sides.view(n, 4, 4, count).transpose(2, 1).softmax(1)).view(n, 4, count).chunk(2, 1)
        found = torch.cat([centres + (far - near) / 2, near + far, classes.sigmoid()], 1)
        return found, found[:, 4:].amax(1).topk(5).values

    shapes = {
        "stem": (12, 16, 3, 2), "split": (16, 16), "bottleneck": (8, 8, 3), "join": (24, 16), "down": (16, 8, 3, 2),
        "pooled": (32, 16), "neck": (32, 16, 3),
    }  # fmt: skip
    layers = {name: block(*shape, activation=nn.SiLU) for name, shape in shapes.items()}
    return Net(forward, head=nn.Conv2d(16, 19, 1), expectation=nn.Conv2d(4, 1, 1, bias=False), **layers)


def image_to_image():
    def forward(m, x):
        skip = m.first(x)
        y = m.last(torch.cat([m.up(m.down(skip)), skip], 1))
        return F.interpolate(y, x.shape[2:], mode="bicubic"), F.interpolate(
            y, scale_factor=0.75, mode="bilinear", align_corners=True
        )

    return Net(
        forward,
        first=nn.Sequential(
            nn.ReflectionPad2d(2), nn.Conv2d(3, 8, 3, dilation=2), nn.InstanceNorm2d(8, affine=True), nn.PReLU(8)
        ),
        down=nn.Sequential(nn.Conv2d(8, 8, 4, 2, 1), nn.GroupNorm(2, 8), nn.Mish()),
        up=nn.Sequential(nn.ConvTranspose2d(8, 4, 3, 2, 1, 1), nn.ELU()),
        last=nn.Sequential(nn.Conv2d(12, 8, 1), nn.PixelShuffle(2), nn.Tanh()),
    )


def audio():
    def forward(m, x):
        spectrum = torch.stft(x.flatten(1), 32, 16, window=torch.ones(32).cumsum(0) / 32, return_complex=False)
        frames = m.front((spectrum.square().sum(-1) + 1).log()).transpose(1, 2)
        return m.gru(m.lstm(frames)[0])[0].mean(1).log_softmax(-1)

    front = nn.Sequential(
        nn.Conv1d(17, 8, 5, 3, 2), nn.BatchNorm1d(8), nn.LeakyReLU(), nn.MaxPool1d(3), nn.AvgPool1d(2)
    )
    return Net(
        forward,
        front=front,
        lstm=nn.LSTM(8, 6, batch_first=True, bidirectional=True),
        gru=nn.GRU(12, 5, batch_first=True),
    )


@pytest.mark.parametrize(
    ("make", "opset", "free"),
    [
        (resnet, 9, True), (resnet, 17, False), (mobilenet, 11, False), (mobilenet, 17, True),
        (shufflenet_and_densenet, 11, True), (convnext, 13, True), (convnext, 20, False),
        (vision_transformer, 14, False), (vision_transformer, 20, False), (shifted_windows, 17, True),
        (yolo, 12, True), (yolo, 17, False), (yolo, 20, True), (image_to_image, 11, False), (image_to_image, 18, True),
        (audio, 17, False),
    ],
)  # fmt: skip
def test_agrees_with_pytorch(make, opset, free):
    torch.manual_seed(0)
    net, file, sample = make().eval(), io.BytesIO(), torch.randn(1, 3, 32, 48)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        axes = {"x": {0: "batch", 2: "height", 3: "width"}} if free else None
        torch.onnx.export(net, (sample,), file, input_names=["x"], opset_version=opset, dynamic_axes=axes, dynamo=False)
        x = torch.randn(2, 3, 56, 40) if free else sample
        expected = net(x)
    expected = [y.detach().numpy() for y in (expected if isinstance(expected, tuple) else [expected])]
    assert references.worst_error(references.ours(file.getvalue(), [x.numpy()]), expected) < 1e-3
