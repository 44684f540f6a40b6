"""The motion models and their regularisers."""
