"""Usage: training.py cupy | torch

Data-parallel gradient descent, with the gradients summed in device buffers. It prints a checksum of the weights once
the file "stop" exists."""
import hashlib
import os
import sys
import time

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
ITERATION_COUNT = 400


def count_iterations():
    for iteration in range(ITERATION_COUNT):
        yield iteration
        if WORLD.rank == 0:
            print("iteration", iteration, flush=True)
        time.sleep(0.005)
    while not os.path.exists("stop"):
        time.sleep(0.005)


def train_with_cupy():
    import cupy

    generator = cupy.random.default_rng(WORLD.rank)
    weights = cupy.zeros(1 << 18)
    for _ in count_iterations():
        gradient = weights - generator.random(weights.size)
        cupy.cuda.get_current_stream().synchronize()
        WORLD.Allreduce(MPI.IN_PLACE, gradient)
        weights -= 0.01 * gradient
    return weights.get()


def train_with_torch():
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"  # for deterministic results
    import torch

    torch.use_deterministic_algorithms(True)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.Dropout(), torch.nn.Linear(512, 1)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    torch.manual_seed(1 + WORLD.rank)
    for _ in count_iterations():
        inputs = torch.randn(64, 256, device="cuda")
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
        torch.cuda.synchronize()
        for parameter in model.parameters():
            WORLD.Allreduce(MPI.IN_PLACE, parameter.grad)
        optimizer.step()
    return torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu().numpy()


final_weights = {"cupy": train_with_cupy, "torch": train_with_torch}[sys.argv[1]]()
if WORLD.rank == 0:
    print("result", hashlib.sha256(final_weights.tobytes()).hexdigest())
