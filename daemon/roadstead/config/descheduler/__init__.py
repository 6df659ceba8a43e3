"""Internal. Turns the Kubernetes descheduler's and Koordinator's files into our `migration` section."""
