#pragma once

namespace pacbayes {

// LAPACK routines with 32-bit integers, lent by the host program. They only make wide problems
// faster: without them the core uses its own decompositions.
struct Lapack {
  void (*dsyevd)(char* jobz, char* uplo, int* n, double* a, int* lda, double* w, double* work,
                 int* lwork, int* iwork, int* liwork, int* info) = nullptr;
  void (*dgesdd)(char* jobz, int* m, int* n, double* a, int* lda, double* s, double* u, int* ldu,
                 double* vt, int* ldvt, double* work, int* lwork, int* iwork, int* info) = nullptr;
};

// `provide` is called, on the solving thread, whenever a wide problem is solved. It may return
// null routines.
void set_lapack_provider(Lapack (*provide)());

Lapack lapack();

}  // namespace pacbayes
