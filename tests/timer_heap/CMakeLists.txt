goro_test(model.c INTERNAL)
goro_test(races.c INTERNAL)
goro_test(crowds.c INTERNAL)
