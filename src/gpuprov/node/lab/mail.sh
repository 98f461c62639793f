#!/bin/sh
# Slurm's MailProg: logs each mail's subject and address, and sends nothing.
printf '%s\n' "$*" >>/.lab/log/mail.log
