#!/usr/bin/env bash
# Two machines share each step's tasks. Prepare the data first, then: sbatch examples/slurm.sh
# Further arguments go to `mbtool train`. A requeued job goes on where it stopped.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=1
#SBATCH --requeue
#SBATCH --signal=TERM@120
set -euo pipefail

# Workers listen on this port of every interface, without authentication: use a trusted network.
port=${PORT:-23456}
WORKERS=$(scontrol show hostnames "$SLURM_JOB_NODELIST" |
    awk -v port="$port" '{ printf "%s\"%s:%d\"", (NR > 1 ? ", " : ""), $1, port + NR }')
export WORKERS

srun bash -c '
    export TF_CONFIG="{\"cluster\": {\"worker\": [$WORKERS]},
                       \"task\": {\"type\": \"worker\", \"index\": $SLURM_PROCID}}"
    exec mbtool train taml --name on-slurm --resume \
        --set warm_start.tasks_per_step=2 --set training.tasks_per_step=16 "$@"
' worker "$@"
