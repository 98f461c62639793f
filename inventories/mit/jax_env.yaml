# Published with jaxlib==0.1.57+cuda101, which has left its index.
# neural-tangents needs a JAX of its own time, and these two frameworks agree on cuDNN 8.9.
name: jax_env
channels:
  - conda-forge
dependencies:
  - python 3.11.*
  - pip:
      - jax[cuda12]==0.4.28
      - keras
      - neural-tangents==0.6.5
      - tensorflow[and-cuda]==2.17.1
      - tf2jax==0.3.6
