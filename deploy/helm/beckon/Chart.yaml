apiVersion: v2
name: beckon
description: Hand-gesture recognition for venues with many cameras
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0" # for the label that gives a StatefulSet's pod its index
