# shellcheck shell=bash
# Sourced by a run.sh, in the recipe's directory, after it has set its defaults:
#
#   path_options   names of the recipe's own options that are paths, such as "corpus"
#   word_options   names of its other options
#   systems        the default of --systems, if it is not "phones words"
#   train_cmd      the default of --cmd, from cmd.sh
#
# The first time, this hands the arguments to segment, which checks them, locks the experiment
# directory and starts run.sh again. The second time, it sets the recipe's own options, and $data,
# $exp, $stop_stage and $systems. No value is ever evaluated.

if [ -z "${SEGMENT_RUN:-}" ]; then
  declared=("default:systems=${systems:-}" "default:cmd=${train_cmd:-}")
  for name in ${path_options:-}; do declared+=("path:$name=${!name}"); done
  for name in ${word_options:-}; do declared+=("word:$name=${!name}"); done
  exec segment recipe "${0##*/}" "${declared[@]}" -- "$@"
fi

for name in ${path_options:-} ${word_options:-} data exp stop_stage systems; do
  variable=SEGMENT_OPTION_$name
  printf -v "$name" %s "${!variable:-}"
done
