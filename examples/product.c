/* A matrix product through the C interface. */
#include <hone/hone.h>
#include <stdio.h>

int main(void) {
  float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, d[4];
  const hone_binding pack[] = {{HONE_UID_A, a, 0}, {HONE_UID_B, b, 0}, {HONE_UID_D, d, 0}};
  hone_context* context = NULL;
  hone_plan* plan = NULL;
  void* workspace = NULL;
  const int failed =
      hone_context_create(NULL, &context) || hone_plan_create(context, "gemm m=2 n=2 k=2", NULL, &plan) ||
      hone_malloc(context, hone_plan_workspace_size(plan), &workspace) || hone_plan_execute(plan, pack, 3, workspace);
  if (failed) {
    fprintf(stderr, "%s\n", hone_last_error());
  } else {
    printf("%g %g\n%g %g\n", d[0], d[1], d[2], d[3]);
  }
  hone_free(context, workspace);
  hone_plan_destroy(plan);
  hone_context_destroy(context);
  return failed;
}
