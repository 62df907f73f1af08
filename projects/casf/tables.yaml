# The rows of `make table-casf ROWS=NAME`, besides the full model. The first is the default.
table6: [no_vre, no_cam, no_sfm, no_dsf, no_cl]
