project('hello', 'c', 'cpp', 'fortran')

foreach language, source : {'c': 'hello.c', 'cpp': 'hello.cpp', 'fortran': 'hello.f90'}
  mpi = dependency('mpi', language: language, method: get_option('method'))
  executable('hello-' + language, source, dependencies: mpi)
endforeach
