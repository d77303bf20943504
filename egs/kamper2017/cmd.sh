# shellcheck shell=bash
# Where jobs run, unless --cmd says otherwise: "local", "slurm" with any options of sbatch, as in
# "slurm --mem=4G --partition=short", or a Kaldi launcher, as in "queue.pl --mem 4G".
export train_cmd=local
