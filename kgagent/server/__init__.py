"""Agent over HTTP (`api`, `running`) and over the Model Context Protocol (`tools`)."""
